const TYPES = { uint32: 4, float32: 6, bool: 7, string: 8, array: 9, int32: 5 };
const ALIGNMENT_BYTES = 32;

const bytesOf = (numbers: ArrayBufferView) => Buffer.from(numbers.buffer);
const uint32 = (value: number) => bytesOf(Uint32Array.of(value));
const uint64 = (value: number) => bytesOf(BigUint64Array.of(BigInt(value)));
const text = (value: string) => Buffer.concat([uint64(Buffer.byteLength(value)), Buffer.from(value)]);
const padded = (bytes: Buffer) => Buffer.concat([bytes], Math.ceil(bytes.length / ALIGNMENT_BYTES) * ALIGNMENT_BYTES);

type Value = number | boolean | string | string[] | Int32Array;

function typed(value: Value): Buffer[] {
  if (typeof value === 'string') return [uint32(TYPES.string), text(value)];
  if (typeof value === 'boolean') return [uint32(TYPES.bool), Buffer.of(Number(value))];
  if (typeof value === 'number') {
    if (Number.isInteger(value)) return [uint32(TYPES.uint32), uint32(value)];
    return [uint32(TYPES.float32), bytesOf(Float32Array.of(value))];
  }
  const [type, items] = Array.isArray(value) ? [TYPES.string, value.map(text)] : [TYPES.int32, [bytesOf(value)]];
  return [uint32(TYPES.array), uint32(type), uint64(value.length), Buffer.concat(items)];
}

/** A GGUF file of version 3, in this machine's byte order. A shape starts with the length of a row. */
export function gguf(
  metadata: Record<string, Value>,
  tensors: { name: string; shape: number[]; weights: Float32Array }[],
) {
  const entries = Object.entries(metadata);
  const head = [Buffer.from('GGUF'), uint32(3), uint64(tensors.length), uint64(entries.length)];
  for (const [key, value] of entries) head.push(text(key), ...typed(value));
  const data: Buffer[] = [];
  for (const { name, shape, weights } of tensors) {
    const offset = data.reduce((sum, { length }) => sum + length, 0);
    const float32Weights = uint32(0);
    head.push(text(name), uint32(shape.length), ...shape.map(uint64), float32Weights, uint64(offset));
    data.push(padded(bytesOf(weights)));
  }
  return Buffer.concat([padded(Buffer.concat(head)), ...data]);
}
