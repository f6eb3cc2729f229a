import { createHash } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { printable } from '../../../core/src/index.js';
import type { Chart, Color } from './chart.js';
import { type Block, type Cell, isTextColumn, type Page, present, type Section } from './page.js';
import { PALETTE_SIZE, STYLE } from './style.js';

/** Text that is HTML already. Everything else that goes into `html` is escaped. */
class Markup {
  readonly text: string;

  constructor(text: string) {
    this.text = text;
  }
}

type Content = Markup | string | false | undefined | Content[];

function markupOf(content: Content): string {
  if (content instanceof Markup) return content.text;
  if (Array.isArray(content)) return content.map(markupOf).join('');
  const lines = String(content || '').split('\n');
  return lines
    .map(printable)
    .join('\n')
    .replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

const html = (parts: TemplateStringsArray, ...contents: Content[]): Markup =>
  new Markup(String.raw({ raw: parts }, ...contents.map(markupOf)));

const variableOf = (color: Color): string => (typeof color === 'number' ? `--c${color % PALETTE_SIZE}` : `--${color}`);

function chartHtml(chart: Chart): Markup {
  const legend = chart.series
    .filter(({ name }) => name)
    .map(
      ({ name, color, style }) =>
        html`<span><i class="${style}" style="color:var(${variableOf(color)})"></i>${name}</span>`,
    );
  // Six digits are more than a chart can show, and keep the file small.
  const json = JSON.stringify(chart, (_key, value: unknown) =>
    typeof value === 'number' ? Number(value.toPrecision(6)) : value,
  ).replaceAll('<', '\\u003c');
  return html`<figure class="card">
<figcaption><b>${chart.title}</b><small>${chart.note}</small></figcaption><div class="legend">${legend}</div>
<div class="plot" role="img" aria-label="${chart.y.label} against ${chart.x.label}"></div>
<script type="application/json">${new Markup(json)}</script></figure>`;
}

function tableHtml(table: Block & { kind: 'table' }): Markup {
  const alignOf = (column: number): string => (isTextColumn(table, column) ? 'text' : '');
  const cellHtml = (cell: Cell, column: number): Markup => {
    const { text, tone, bar } = typeof cell === 'string' ? ({ text: cell } as Exclude<Cell, string>) : cell;
    const content = html`<span class="${tone}">${text}</span>`;
    if (bar === undefined) return html`<td class="${alignOf(column)}">${content}</td>`;
    return html`<td class="bar" style="--bar:${(bar * 100).toFixed(1)}%">${content}</td>`;
  };
  const head = table.head.map((text, column) => html`<th class="${alignOf(column)}">${text}</th>`);
  const rows = table.rows.map((row) => html`<tr>${row.map(cellHtml)}</tr>\n`);
  return html`<div class="card"><div class="scrolls"><table><thead><tr>${head}</tr></thead><tbody>${rows}</tbody></table></div>
${table.caption && html`<small>${table.caption}</small>`}</div>`;
}

/** A browser would break a line between a flag's hyphens. */
const withFlagsWhole = (text: string): Content =>
  text.split(/(--[a-z][a-z-]{0,30})/).map((part, index) => (index % 2 === 1 ? html`<code>${part}</code>` : part));

function blockHtml(block: Block): Markup {
  switch (block.kind) {
    case 'verdict': {
      const notes =
        block.notes.length > 0 && html`<ul>${block.notes.map((note) => html`<li>${withFlagsWhole(note)}</li>`)}</ul>`;
      return html`<div class="card verdict ${block.tone}"><strong>${block.headline}</strong>${notes}</div>`;
    }
    case 'tiles': {
      const tiles = block.tiles.map(
        ({ label, value, unit, detail }) =>
          html`<div class="card"><small>${label}</small><b>${value}</b> <span>${unit}</span><small>${detail}</small></div>`,
      );
      return html`<div class="tiles">${tiles}</div>`;
    }
    case 'table':
      return tableHtml(block);
    case 'facts':
      return html`<dl class="card">${block.facts.map(([name, value]) => html`<dt>${name}</dt><dd>${value}</dd>`)}</dl>`;
    case 'charts':
      return html`<div class="charts ${[2, 4].includes(block.charts.length) && 'pairs'}">${block.charts.map(chartHtml)}</div>${block.key && html`<p><small>${block.key}</small></p>`}`;
    case 'note':
      return html`<p class="muted">${block.text}</p>`;
    case 'code':
      if (!block.foldedAs) return html`<pre class="card">${block.text}</pre>`;
      return html`<details class="card"><summary>${block.foldedAs}</summary><pre>${block.text}</pre></details>`;
  }
}

function sectionHtml({ heading, blocks }: Section): Content {
  const shown = present(blocks);
  return shown.length > 0 && html`<section>${heading && html`<h2>${heading}</h2>`}${shown.map(blockHtml)}</section>\n`;
}

/** One file that needs no other. Its policy lets it run only its own script, and make no request. */
export async function pageHtml({ title, subtitle, sections }: Page): Promise<string> {
  const { resolve } = createRequire(import.meta.url);
  const paths = ['uplot/dist/uPlot.min.css', 'uplot/dist/uPlot.iife.min.js', '../browser/draw.js'];
  const [chartStyle, ...scripts] = await Promise.all(paths.map((path) => readFile(resolve(path), 'utf8')));
  // A browser hashes the script after it has turned CRLF into LF.
  const script = scripts.join('\n').replaceAll('\r\n', '\n');
  const hash = createHash('sha256').update(script).digest('base64');
  const policy = `default-src 'none'; script-src 'sha256-${hash}'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'`;
  return html`<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy}">
<meta name="viewport" content="width=device-width, initial-scale=1"><link rel="icon" href="data:,">
<title>${title}</title>
<style>${new Markup(chartStyle + STYLE)}</style></head>
<body><header><h1>${title}</h1><p class="muted">${subtitle}</p></header>
<noscript><p class="warn">The charts need JavaScript.</p></noscript>
<main>${sections.map(sectionHtml)}</main>
<script type="module">${new Markup(script)}</script></body></html>
`.text;
}
