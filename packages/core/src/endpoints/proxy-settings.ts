import { BlockList, isIP } from 'node:net';
import { getProxyForUrl } from 'proxy-from-env';

/** Whether NO_PROXY covers a host in the ways that curl reads and proxy-from-env does not: subdomains and ranges. */
function isExempt(host: string): boolean {
  const entries = (process.env.no_proxy || process.env.NO_PROXY || '').toLowerCase().split(/[,\s]+/);
  const version = isIP(host);
  if (version === 0) return entries.some((entry) => entry && `.${host}`.endsWith(`.${entry.replace(/^\./, '')}`));
  const family = version === 4 ? 'ipv4' : 'ipv6';
  const maxBits = version === 4 ? 32 : 128;
  const ranges = new BlockList();
  for (const entry of entries) {
    const [, address = '', bits = maxBits] = /^([^/]+)(?:\/(\d+))?$/.exec(entry) ?? [];
    if (isIP(address) === version && Number(bits) <= maxBits) ranges.addSubnet(address, Number(bits), family);
  }
  return ranges.check(host, family);
}

/** The proxy that the environment names for a URL, or the empty string. */
export function proxyFor(url: URL): string {
  if (isExempt(url.hostname.replace(/^\[|\]$/g, ''))) return '';
  const proxy = getProxyForUrl(url.origin);
  // The library lends the target's scheme to a bare host:port, but such a proxy speaks plain HTTP.
  return Object.values(process.env).includes(proxy) ? proxy : proxy.replace(/^https:/, 'http:');
}
