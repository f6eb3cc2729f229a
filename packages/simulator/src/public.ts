export type { Fault, FaultKind } from './faults.js';
export type { SimulatorOptions } from './options.js';
export type { ReceivedRequest } from './router.js';
export { type InThreadSimulatorOptions, type Simulator, startSimulator } from './server.js';
export { optionsFromSglangArguments } from './sglang-arguments.js';
export type { SimulatorStats } from './stats.js';
export { startSimulatorThread } from './thread.js';
