// The little of the DOM that the page's script uses. TypeScript's own DOM library would make `document`, `name` and
// `status` legal in every Node file of the same build.

export interface PageElement {
  textContent: string;
  className: string;
  clientWidth: number;
  clientHeight: number;
  style: Record<'left' | 'right', string>;
  append(child: PageElement): void;
  matches(selector: string): boolean;
  querySelector(selector: string): PageElement;
}

export interface Pen {
  font: string;
  fillStyle: string;
  strokeStyle: string;
  lineWidth: number;
  globalAlpha: number;
  textAlign: 'left' | 'right';
  textBaseline: 'top' | 'bottom';
  save(): void;
  restore(): void;
  scale(x: number, y: number): void;
  beginPath(): void;
  moveTo(x: number, y: number): void;
  lineTo(x: number, y: number): void;
  arc(x: number, y: number, radius: number, fromAngle: number, toAngle: number): void;
  stroke(): void;
  fill(): void;
  setLineDash(lengths: number[]): void;
  fillRect(x: number, y: number, width: number, height: number): void;
  fillText(text: string, x: number, y: number): void;
  strokeText(text: string, x: number, y: number): void;
  measureText(text: string): { width: number };
}

export interface PageWindow {
  document: {
    body: PageElement;
    createElement(tag: string): PageElement;
    querySelectorAll(selector: string): Iterable<PageElement>;
  };
  getComputedStyle(element: PageElement): { getPropertyValue(name: string): string };
  matchMedia(query: string): { addEventListener(type: 'change', listener: () => void): void };
  ResizeObserver: new (listener: () => void) => { observe(element: PageElement): void };
}
