export { PlanError, ServerError, TurnpaceError } from './errors.js';
