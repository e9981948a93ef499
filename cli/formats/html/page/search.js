// Finds calls, threads and processes whose text holds every word typed, in any letter case.
'use strict';

const search = {
  active: false,
  details: new Uint8Array(details.length),
  items: new Uint8Array(items.count),
  /** The bits of the matching names, as summaries hold them. */
  names: new Uint32Array(2),
  /** @type {(Row | number)[]} Matching rows, then matching items in time order. */
  found: [],
  sorted: false,
  tally: '',
};

const searchBox = /** @type {HTMLInputElement} */ (byId('search'));

/** @type {string[] | undefined} */
let detailTexts;

/** @param {number} item */
function itemMatches(item) {
  if (search.details[items.detail[item]]) return true;
  const summary = items.summary[item];
  return summary >= 0 && Boolean((summaries.names[2 * summary] & search.names[0]) |
    (summaries.names[2 * summary + 1] & search.names[1]));
}

/** @param {string[]} words */
function matchDetails(words) {
  detailTexts ??= details.map(({name, subject, outcome, values}) =>
    [names[name], subject, outcome, values.replace(/^.*\t/gm, '')].join('\n').toLowerCase());
  // Many details share a stack, so each stack is searched once for each word.
  const stacksWith = words.map(word =>
    new Set(stacks.filter(stack => stack.some(frame => frame.text.toLowerCase().includes(word)))));
  detailTexts.forEach((text, detail) => {
    search.details[detail] = Number(words.every((word, index) =>
      text.includes(word) || stacksWith[index].has(details[detail].stack)));
  });
}

/** @param {string} query */
function runSearch(query) {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  /** @param {string} text */
  const matches = text => search.active && words.every(word => text.toLowerCase().includes(word));
  Object.assign(search, {active: words.length > 0, found: [], sorted: false});

  for (const process of processes) {
    process.matches = matches(`${processLabel(process)} ${process.command}`);
    if (process.matches) search.found.push(process);
  }
  const tally = {processes: search.found.length, threads: 0, calls: 0, summaries: 0};
  for (const thread of threads) {
    thread.holdsMatch = false;
    thread.matches = matches(`${thread.name} ${thread.routine} ${thread.tid}`);
    if (thread.matches) tally.threads = search.found.push(thread) - tally.processes;
  }

  matchDetails(words);
  search.names.fill(0);
  names.slice(0, NAME_BITS - 1).forEach((name, bit) => {
    if (matches(name)) search.names[bit >> 5] |= 1 << (bit & 31);
  });
  for (let item = 0; search.active && item < items.count; item++) {
    search.items[item] = Number(itemMatches(item));
    if (!search.items[item]) continue;
    laneOf(item).thread.holdsMatch = true;
    search.found.push(item);
    if (items.summary[item] < 0) tally.calls++;
    else tally.summaries++;
  }

  search.tally = [
    tally.calls && counted(tally.calls, 'call'),
    tally.summaries && counted(tally.summaries, 'summary', 'summaries'),
    tally.threads && counted(tally.threads, 'thread'),
    tally.processes && counted(tally.processes, 'process', 'processes'),
  ].filter(Boolean).join(', ') || 'No match';
  byId('matches').textContent = search.active ? search.tally : '';
  layOutRows();
}

/** @param {string} query */
function searchFor(query) {
  searchBox.value = query;
  runSearch(query);
}

/** @param {1 | -1} direction */
function stepToMatch(direction) {
  const {found} = search;
  if (!found.length) return;
  /** @param {Row | number} choice */
  const order = choice => (typeof choice === 'number' ? items.start[choice] : -1);
  if (!search.sorted) found.sort((a, b) => order(a) - order(b));
  search.sorted = true;

  const current = view.selection === null ? -1 : found.indexOf(view.selection);
  // With no match selected, start from what is in sight.
  const from = view.from > header.start ? view.from : -1;
  const near = bisect(0, found.length, index => order(found[index]) >= from);
  const wanted = current >= 0 ? current + direction : near - Number(direction < 0);
  const position = (wanted + found.length) % found.length;
  reveal(found[position]);
  byId('matches').textContent = `${countFormat.format(position + 1)} of ${search.tally}`;
}
