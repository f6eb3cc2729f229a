export interface Finding {
  code: string;
  message: string;
}
