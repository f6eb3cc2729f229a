import { Readable } from 'node:stream';
import { httpText } from '../../endpoints/http.js';
import { routeTo } from '../../endpoints/route.js';
import { messageOf, PlanError } from '../../errors.js';
import { plainName } from '../../files/row.js';
import { cachedDownload, downloadFromHub } from '../../text/hub.js';

export interface NamedSet {
  name: string;
  host: 'github' | 'hub';
  repo: string;
  path: string;
  turns: number;
  suffix: string;
}

/** The customary maths prompt. Results compare with published ones only if it is exact. */
const MATHS = '\nPlease reason step by step, and put your final answer within \\boxed{}.';
const DOWNLOAD_TIMEOUT_MS = 120_000;

const NAMED_SETS: readonly NamedSet[] = [
  {
    name: 'gsm8k',
    host: 'github',
    repo: 'openai/grade-school-math',
    path: 'master/grade_school_math/data/test.jsonl',
    turns: 1,
    suffix: MATHS,
  },
  { name: 'math500', host: 'hub', repo: 'HuggingFaceH4/MATH-500', path: 'test.jsonl', turns: 1, suffix: MATHS },
  {
    name: 'humaneval',
    host: 'hub',
    repo: 'openai/openai_humaneval',
    path: 'openai_humaneval/test-00000-of-00001.parquet',
    turns: 1,
    suffix: '',
  },
  {
    name: 'mbpp',
    host: 'hub',
    repo: 'google-research-datasets/mbpp',
    path: 'sanitized/test-00000-of-00001.parquet',
    turns: 1,
    suffix: '',
  },
  {
    name: 'mt-bench',
    host: 'github',
    repo: 'lm-sys/FastChat',
    path: 'main/fastchat/llm_judge/data/mt_bench/question.jsonl',
    turns: 2,
    suffix: '',
  },
];

export const DATASET_NAMES: readonly string[] = NAMED_SETS.map(({ name }) => name);

export const namedSet = (source: string): NamedSet | undefined =>
  NAMED_SETS.find(({ name }) => plainName(name) === plainName(source));

function downloadFromGitHub({ repo, path }: NamedSet): Promise<string | undefined> {
  return cachedDownload(['github', repo, path], async () => {
    const endpoint = process.env.TURNPACE_GITHUB_ENDPOINT || 'https://raw.githubusercontent.com';
    const url = new URL(`${endpoint.replace(/\/$/, '')}/${repo}/${path}`);
    const { status, body } = await httpText(routeTo(url, {}), { path: url.pathname, timeoutMs: DOWNLOAD_TIMEOUT_MS });
    if (status !== 200) throw new Error(`HTTP ${status}`);
    return Readable.from([Buffer.from(body)]);
  });
}

/** The path of the set's file in the cache, downloaded if it is not there yet. */
export async function downloadSet(set: NamedSet): Promise<string> {
  const { name, host, repo, path } = set;
  try {
    const local = await (host === 'hub'
      ? downloadFromHub({ type: 'dataset', name: repo }, path)
      : downloadFromGitHub(set));
    if (local === undefined) throw new Error('there is no such file');
    return local;
  } catch (error) {
    const [site, variable] = host === 'hub' ? ['Hugging Face', 'HF_ENDPOINT'] : ['GitHub', 'TURNPACE_GITHUB_ENDPOINT'];
    throw new PlanError(
      `Cannot download ${name} (${path} of ${repo} on ${site}): ${messageOf(error)}\n` +
        `Give the path of a local copy instead, as ${name}=PATH, or set ${variable} to a mirror.`,
    );
  }
}
