/** The palette's first colours stay apart for colour-blind readers. */
export const PALETTE_SIZE = 8;

export const STYLE = `
:root {
  color-scheme: light dark;
  --page: #f6f7f9; --card: #fff; --text: #1b2028; --muted: #58616e; --line: #e0e3e8; --shade: #80889822;
  --good: #17753d; --warn: #8f5a00; --bad: #c62b2b; --faint: #7c8594;
  --c0: #1f6fd1; --c1: #dd6b00; --c2: #00917c; --c3: #9450cf; --c4: #c9407f; --c5: #857a00; --c6: #2a9fc9; --c7: #8a5a3c;
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #111419; --card: #1a1e25; --text: #e5e8ed; --muted: #9ca5b3; --line: #2f3540;
    --good: #57c785; --warn: #e8b24a; --bad: #ff7b72; --faint: #8d96a5;
    --c0: #5ea4f7; --c1: #f7a046; --c2: #36c9b0; --c3: #bf92f0; --c4: #f283b6; --c5: #cfc34f; --c6: #7fd6f2; --c7: #c79c80;
  }
}
* { box-sizing: border-box; }
body {
  max-width: 1240px; margin: 0 auto; padding: 24px clamp(12px, 3vw, 32px) 48px;
  font: 15px/1.45 system-ui, sans-serif; background: var(--page); color: var(--text); overflow-wrap: anywhere;
}
h1 { font-size: 24px; line-height: 1.2; margin: 0 0 4px; }
h2 { font-size: 18px; margin: 32px 0 0; }
p { margin: 0; }
main > section > :not(h2) { margin-top: 12px; }
.muted, dt, th, small { color: var(--muted); }
.good { color: var(--good); } .warn { color: var(--warn); } .bad { color: var(--bad); }
.card { background: var(--card); border: 1px solid var(--line); border-radius: 8px; padding: 12px 14px; min-width: 0; break-inside: avoid; }
.verdict { border-left: 5px solid; }
.verdict strong { font-size: 17px; }
.verdict ul { margin: 6px 0 0; padding-left: 20px; color: var(--text); font-size: 14px; }
.tiles { display: grid; gap: 12px; grid-template-columns: repeat(auto-fit, minmax(145px, 1fr)); }
.tiles small { display: block; font-size: 13px; }
.tiles b { font-size: 24px; font-weight: 650; }
.tiles span { white-space: nowrap; }
.charts { display: grid; gap: 12px; grid-template-columns: repeat(auto-fill, minmax(min(100%, 360px), 1fr)); }
@media (min-width: 800px) { .charts.pairs { grid-template-columns: 1fr 1fr; } }
figure { margin: 0; position: relative; display: flex; flex-direction: column; }
figcaption { flex: 1; }
figcaption small { display: block; font-size: 13px; }
.legend { display: flex; flex-wrap: wrap; gap: 0 14px; margin-top: 4px; font-size: 13px; }
.legend i { display: inline-block; width: 18px; margin-right: 5px; vertical-align: middle; border-top: 2px solid; }
.legend i.dashed { border-top-style: dashed; }
.legend i.cloud, .legend i.dots { width: 8px; border: 4px solid; border-radius: 50%; }
.plot { height: 240px; overflow: hidden; }
.u-select { background: var(--shade); }
.readout {
  position: absolute; z-index: 1; top: 0; padding: 4px 8px; max-width: 60%; font-size: 12px; white-space: pre-line;
  background: var(--card); border: 1px solid var(--line); border-radius: 6px; pointer-events: none;
}
.readout:empty { display: none; }
/* A shadow at the edge shows that there is more. The cover that hides it moves with the table. */
.scrolls {
  overflow-x: auto;
  background: linear-gradient(var(--card), var(--card)) right / 16px 100% no-repeat local,
    linear-gradient(90deg, transparent, #80889888) right / 14px 100% no-repeat;
}
table { border-collapse: collapse; width: 100%; font-size: 14px; font-variant-numeric: tabular-nums; }
th, td { padding: 5px 8px; text-align: right; overflow-wrap: normal; }
th { font-weight: 500; vertical-align: bottom; }
td { border-top: 1px solid var(--line); white-space: nowrap; vertical-align: top; }
th.text, td.text { text-align: left; }
td.text span { display: block; width: max-content; max-width: min(440px, 45vw); white-space: normal; overflow-wrap: anywhere; }
td.bar {
  min-width: 110px;
  background: linear-gradient(90deg, color-mix(in srgb, var(--c0) 30%, transparent) var(--bar), transparent 0) content-box;
}
dl { display: grid; grid-template-columns: fit-content(35%) 1fr; gap: 4px 20px; margin: 0; font-size: 14px; }
dt { overflow-wrap: normal; }
dd { margin: 0; }
pre { margin: 0; font: 13px/1.5 ui-monospace, monospace; overflow-x: auto; }
code { white-space: nowrap; }
summary { cursor: pointer; }
@media (max-width: 500px) { table { font-size: 12.5px; } th, td { padding: 4px 5px; } }
`;
