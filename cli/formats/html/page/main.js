// Fills in the top of the page and the legend, and starts the timeline.
'use strict';

/**
 * The call that best stands for a finding: one made at its line, by its thread if there is one,
 * that never returned if it is about a hang, and else the longest. Failing that, its thread.
 * @param {Finding} finding
 * @returns {Choice}
 */
function placeOf({place, thread: index, urgency}) {
  const thread = threads[index ?? -1] ?? null;
  const there = new Set(stacks.filter(stack => ownFrames(stack)[0]?.text === place));
  const hangs = urgency === 'stuck' || urgency === 'fatal';
  let best = {item: -1, rank: 0, length: 0};
  for (let item = 0; place && there.size && item < items.count; item++) {
    const {stack, outcome} = detailOf(item);
    if (!there.has(stack)) continue;
    const rank = 1 + 2 * Number(laneOf(item).thread === thread) +
      Number(hangs && outcome === 'never returned');
    const length = items.end[item] - items.start[item];
    if ((rank - best.rank || length - best.length) > 0) best = {item, rank, length};
  }
  return best.item < 0 ? thread : best.item;
}

/**
 * @param {Finding} finding
 * @param {Row | number} choice
 */
function goToFinding(finding, choice) {
  const isCall = typeof choice === 'number';
  const {start, end} = spanOf(choice);
  // One call of many says little without its neighbours.
  const margin = isCall ? 4 * (end - start) : 0;
  searchFor(isCall ? finding.place ?? '' : '');
  frameSpan(start - margin, end + margin);
  reveal(choice);
  scroller.focus();
}

/** @param {Finding} finding */
function findingElement(finding) {
  const {urgency, text, evidence} = finding;
  const item = element('li', '', element('span', `urgency ${urgency}`, urgency), text);
  const choice = placeOf(finding);
  if (choice !== null) item.append(link('Show', () => goToFinding(finding, choice)));
  if (evidence.length) item.append(element('p', '', evidence.join('\n')));
  return item;
}

function showHeader() {
  document.title = `${header.title} – ovnitrace`;
  byId('title').textContent = byId('title').title = header.title;
  byId('totals').textContent = [
    formatDuration(header.end - header.start),
    counted(processes.length, 'process', 'processes'),
    counted(threads.length, 'thread'),
    counted(header.calls, 'call'),
    header.started,
  ].filter(Boolean).join(' · ');
  const count = header.findings.length;
  byId('findings-title').textContent = count ? counted(count, 'finding') : 'No findings';
  byId('findings').append(...header.findings.map(findingElement));
  byId('notices').append(...header.notices.map(({text, warning}) =>
    element('li', warning ? 'warning' : '', warning ? `⚠ ${text}` : text)));
}

function showLegend() {
  const present = items.states.reduce((mask, states) => mask | states, 1 << RUNNING);
  const states = [...header.states.keys()].filter(state => (present >> state) & 1);
  const entries = states.map(state => stateBadge(state));
  if (items.failed.includes(1)) {
    entries.push(element('span', 'state', element('span', 'swatch failed'), 'failed'));
  }
  byId('legend').replaceChildren(...entries.map(entry => element('li', '', entry)));
}

/** @param {boolean} dark */
function applyTheme(dark) {
  setTheme(dark);
  showLegend();
  showSelection();
  redraw();
}

const prefersDark = matchMedia('(prefers-color-scheme: dark)');
prefersDark.addEventListener('change', () => applyTheme(prefersDark.matches));
applyTheme(prefersDark.matches);
showHeader();
measureView();
layOutRows();
recallSpan();
new ResizeObserver(measureView).observe(scroller);
scroller.addEventListener('scroll', redraw);
addEventListener('hashchange', recallSpan);
listenToPointer();
listenToControls();
scroller.focus();
