export const decimalsFor = (value: number): number => (Math.abs(value) >= 1000 ? 0 : Math.abs(value) >= 100 ? 1 : 2);

/** A figure with digits to suit its size, or a dash if it is unknown. */
export function figure(value: number | null | undefined, decimals?: number): string {
  if (value === null || value === undefined) return '-';
  const digits = decimals ?? decimalsFor(value);
  return value.toFixed(digits).replace(/\d+/, (whole) => whole.replace(/\B(?=(\d{3})+$)/g, ','));
}

export const percent = (share: number | null | undefined): string =>
  share === null || share === undefined ? '-' : `${(share * 100).toFixed(1)}%`;
