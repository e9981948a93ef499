// What is in sight and what is selected: the span of time, the rows, and where things lie.
'use strict';

/**
 * @typedef {Process | Thread} Row
 * @typedef {Row | number | null} Choice A row, an item, or nothing.
 */

const PROCESS_HEIGHT = 22;
const ROW_MARGIN = 2;
/** By the kind of lane. */
const LANE_HEIGHTS = [5, 8, 16, 20, 16];
const NARROWEST_SPAN = 20;
/** How many pixels a click may miss a call by. */
const CLICK_REACH = 3;

const scroller = byId('scroller');
const duration = Math.max(header.end - header.start, NARROWEST_SPAN);

const view = {
  from: header.start,
  to: header.start + duration,
  /** The names take `gutter` pixels, and the time the next `width`. */
  gutter: 0,
  width: 1,
  height: 1,
  /** @type {Row[]} */
  rows: [],
  rowChoice: 'all',
  arrowChoice: 'few',
  /** @type {Choice} */
  selection: null,
  /** @type {[number, number] | null} A span being dragged out. */
  band: null,
  frame: 0,
};

for (const process of processes) process.height = PROCESS_HEIGHT;
for (const thread of threads) {
  let top = ROW_MARGIN;
  for (const lane of thread.lanes) {
    Object.assign(lane, {top, height: LANE_HEIGHTS[lane.kind] - 1});
    top += LANE_HEIGHTS[lane.kind];
  }
  thread.height = top + ROW_MARGIN - 1;
}

/**
 * @param {number} value
 * @param {number} low
 * @param {number} high
 */
function clamp(value, low, high) {
  return Math.max(low, Math.min(high, value));
}

function timePerPixel() {
  return (view.to - view.from) / view.width;
}

/** @param {number} time */
function xOf(time) {
  return view.gutter + (time - view.from) / timePerPixel();
}

/**
 * As xOf(), but never far off the canvas, which loses precision there.
 * @param {number} time
 */
function edgeOf(time) {
  return clamp(xOf(time), view.gutter - 4, view.gutter + view.width + 4);
}

/** @param {number} time */
function overviewX(time) {
  return view.gutter + ((time - header.start) / duration) * view.width;
}

/** @param {number} x */
function timeAt(x) {
  return view.from + (x - view.gutter) * timePerPixel();
}

function redraw() {
  view.frame ||= requestAnimationFrame(() => {
    view.frame = 0;
    paintOverview();
    paintRuler();
    paintTracks();
  });
}

/** @param {Thread} thread */
function isListed(thread) {
  if (view.rowChoice === 'alive') return thread.start <= view.to && thread.end >= view.from;
  if (view.rowChoice === 'matching' && search.active) {
    return thread.matches || thread.holdsMatch || thread.process.matches;
  }
  return true;
}

function layOutRows() {
  let top = 0;
  /** @param {Row} row */
  const add = row => {
    row.top = top;
    top += row.height;
    view.rows.push(row);
  };
  view.rows = [];
  for (const process of processes) {
    process.top = -1;
    for (const thread of process.threads) {
      thread.top = -1;
      if (!isListed(thread)) continue;
      if (process.top < 0) add(process);
      if (!process.folded) add(thread);
    }
  }
  byId('sheet').style.height = `${top}px`;
  redraw();
}

/** @param {number} y From the top of the first row. */
function rowIndexAt(y) {
  return bisect(0, view.rows.length, index => view.rows[index].top + view.rows[index].height > y);
}

/**
 * @param {number} from
 * @param {number} to
 */
function setSpan(from, to) {
  const span = clamp(to - from, NARROWEST_SPAN, duration);
  view.from = clamp((from + to - span) / 2, header.start, header.start + duration - span);
  view.to = view.from + span;
  if (view.rowChoice === 'alive') layOutRows();
  rememberSpan();
  redraw();
}

/**
 * @param {number} factor Below 1 zooms in.
 * @param {number} pivot The time that stays in place.
 */
function zoom(factor, pivot = (view.from + view.to) / 2) {
  const span = view.to - view.from;
  const scale = clamp(span * factor, NARROWEST_SPAN, duration) / span;
  setSpan(pivot - (pivot - view.from) * scale, pivot + (view.to - pivot) * scale);
}

/** @param {number} pixels */
function pan(pixels) {
  const shift = pixels * timePerPixel();
  setSpan(view.from + shift, view.to + shift);
}

/**
 * Shows a span with some of its surroundings.
 * @param {number} start
 * @param {number} end
 */
function frameSpan(start, end) {
  const margin = Math.max((end - start) / 4, 50);
  setSpan(start - margin, end + margin);
}

/** @param {Row | number} choice */
function spanOf(choice) {
  if (typeof choice === 'number') return {start: items.start[choice], end: items.end[choice]};
  return {start: choice.start, end: choice.end};
}

/** @param {Row | number} choice */
function rowOf(choice) {
  return typeof choice === 'number' ? laneOf(choice).thread : choice;
}

function frameAll() {
  setSpan(header.start, header.start + duration);
}

function frameSelection() {
  if (view.selection === null) return;
  const {start, end} = spanOf(view.selection);
  frameSpan(start, end);
}

/** @param {Choice} choice */
function select(choice) {
  view.selection = choice;
  showSelection();
  redraw();
}

/**
 * Selects, and pans, scrolls and unfolds as little as brings it into sight.
 * @param {Row | number} choice
 */
function reveal(choice) {
  const {start, end} = spanOf(choice);
  if (end < view.from || start > view.to) {
    pan(((end < view.from ? end : start) - (view.from + view.to) / 2) / timePerPixel());
  }
  const row = rowOf(choice);
  if (row.top < 0) {
    if (row.kind === 'thread') row.process.folded = false;
    layOutRows();
  }
  if (row.top < 0) setRowChoice('all');
  select(choice);
  const y = row.top - scroller.scrollTop;
  const room = scroller.clientHeight;
  if (y < 0 || y + row.height > room) scroller.scrollTop = row.top - room / 3;
}

/** @param {string} choice */
function setRowChoice(choice) {
  view.rowChoice = /** @type {HTMLSelectElement} */ (byId('rows')).value = choice;
  layOutRows();
}

/** @param {Process} process */
function toggleFold(process) {
  process.folded = !process.folded;
  layOutRows();
}

/**
 * The thread's innermost call at `time`, or else the thread.
 * @param {Thread} thread
 * @param {number} time
 */
function choiceIn(thread, time) {
  const found = thread.lanes.filter(lane => lane.kind >= LANE.life)
    .map(lane => itemNear(lane, time, 0)).filter(item => item >= 0);
  return found.pop() ?? thread;
}

/**
 * What lies at a point of the tracks' canvas.
 * @param {number} x
 * @param {number} y
 * @returns {Choice}
 */
function choiceAt(x, y) {
  y += scroller.scrollTop;
  const row = view.rows[rowIndexAt(y)] ?? null;
  if (row?.kind !== 'thread' || x < view.gutter) return row;
  const lane = row.lanes.find(each => y - row.top <= each.top + each.height);
  const item = lane ? itemNear(lane, timeAt(x), CLICK_REACH * timePerPixel()) : -1;
  return item < 0 ? row : item;
}

function measureView() {
  view.gutter = Math.round(clamp(scroller.clientWidth * 0.16, 110, 240));
  view.width = Math.max(1, scroller.clientWidth - view.gutter);
  view.height = Math.max(1, scroller.clientHeight);
  redraw();
}

// The address holds the span, so that a link or a reload keeps the place. Browsers limit how
// often it may change.
let addressTimer = 0;

function rememberSpan() {
  clearTimeout(addressTimer);
  addressTimer = setTimeout(() => {
    const whole = view.to - view.from >= duration;
    const span = [view.from, view.to].map(Math.round).join('-');
    history.replaceState(null, '', whole ? '#' : `#${span}`);
  }, 300);
}

function recallSpan() {
  const [, from, to] = /^#(\d{1,19})-(\d{1,19})$/.exec(location.hash) ?? [];
  if (to) setSpan(Number(from), Number(to));
}
