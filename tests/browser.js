// node browser.js PAGE <SCRIPT: opens a page in headless Chromium and runs the script, which has
// `page` and `assert`, against it. Input goes through the browser, as a user's would. Any error
// in the page, dialog or request for another address fails the run.
'use strict';

const assert = require('node:assert/strict');
const {spawn} = require('node:child_process');
const {once} = require('node:events');
const fs = require('node:fs');
const path = require('node:path');
const {pathToFileURL} = require('node:url');

const MODIFIERS = {ctrl: 2, shift: 8};

class Page {
  problems = [];
  #waiting = new Map();
  #serial = 0;
  #session;

  constructor(profile) {
    const flags = [
      '--headless', '--disable-gpu', '--disable-quic', '--no-first-run', '--disable-sync',
      '--disable-background-networking', '--disable-component-update', '--remote-debugging-pipe',
      '--disable-smooth-scrolling', `--user-data-dir=${profile}`,
      ...(process.getuid() === 0 ? ['--no-sandbox'] : []),
    ];
    this.browser = spawn('chromium', flags, {stdio: ['ignore', 'ignore', 'ignore', 'pipe', 'pipe']});
    let rest = '';
    this.browser.stdio[4].setEncoding('utf8').on('data', chunk => {
      const messages = (rest + chunk).split('\0');
      rest = messages.pop();
      for (const message of messages) this.#receive(JSON.parse(message));
    });
    this.exited = once(this.browser, 'exit');
  }

  #receive({id, method, params, result, error}) {
    const waiter = this.#waiting.get(id ?? method);
    if (error) waiter.reject(new Error(error.message));
    else waiter?.resolve(result);
    if (method === 'Runtime.exceptionThrown') {
      this.problems.push(params.exceptionDetails.exception?.description);
    } else if (method === 'Log.entryAdded' && params.entry.level === 'error') {
      this.problems.push(params.entry.text);
    } else if (method === 'Network.requestWillBeSent' && params.type !== 'Document') {
      if (!params.request.url.startsWith('data:')) this.problems.push(params.request.url);
    } else if (method === 'Page.javascriptDialogOpening') {
      this.problems.push(`dialog: ${params.message}`);
      this.send('Page.handleJavaScriptDialog', {accept: false});
    }
  }

  #expect(key) {
    return new Promise((resolve, reject) => this.#waiting.set(key, {resolve, reject}));
  }

  send(method, params = {}) {
    const id = ++this.#serial;
    this.browser.stdio[3].write(`${JSON.stringify({id, method, params, sessionId: this.#session})}\0`);
    return this.#expect(id);
  }

  async start() {
    const {targetId} = await this.send('Target.createTarget', {url: 'about:blank'});
    this.#session = (await this.send('Target.attachToTarget', {targetId, flatten: true})).sessionId;
    for (const domain of ['Page', 'Runtime', 'Log', 'Network']) await this.send(`${domain}.enable`);
    await this.resize(1280, 800);
  }

  async open(file, hash = '') {
    for (const url of ['about:blank', pathToFileURL(file) + hash]) {
      await Promise.all([this.#expect('Page.loadEventFired'), this.send('Page.navigate', {url})]);
    }
    await this.settle();
  }

  async resize(width, height, deviceScaleFactor = 1) {
    await this.send('Emulation.setDeviceMetricsOverride', {width, height, deviceScaleFactor, mobile: false});
    await this.settle();
  }

  async prefer(scheme) {
    await this.send('Emulation.setEmulatedMedia', {features: [{name: 'prefers-color-scheme', value: scheme}]});
    await this.settle();
  }

  // Runs a function in the page, where it sees the page's own names.
  async run(code, ...values) {
    const {result, exceptionDetails} = await this.send('Runtime.evaluate', {
      expression: `(${code})(...${JSON.stringify(values)})`, returnByValue: true, awaitPromise: true,
    });
    if (exceptionDetails) throw new Error(exceptionDetails.exception.description);
    return result.value;
  }

  settle() {
    return this.run(() => new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done))));
  }

  text(selector) {
    return this.run(found => document.querySelector(found).innerText, selector);
  }

  span() {
    return this.run(() => ({from: view.from, to: view.to, length: view.to - view.from}));
  }

  // The middle of an element, or a point that is given.
  async point(target) {
    if (typeof target !== 'string') return target;
    return this.run(selector => {
      const found = document.querySelector(selector);
      if (found.tagName === 'BUTTON') found.scrollIntoView({block: 'nearest'});
      const box = found.getBoundingClientRect();
      return {x: Math.round(box.x + box.width / 2), y: Math.round(box.y + box.height / 2)};
    }, target);
  }

  // The middle of the longest item whose label matches.
  pointOfCall(pattern) {
    return this.run(source => {
      const length = item => items.end[item] - items.start[item];
      const [item] = [...items.start.keys()].filter(each => RegExp(source).test(itemLabel(each)))
        .sort((a, b) => length(b) - length(a));
      const {thread, top, height} = laneOf(item);
      const y = scroller.getBoundingClientRect().top + thread.top - scroller.scrollTop + top;
      return {x: (edgeOf(items.start[item]) + edgeOf(items.end[item])) / 2, y: y + height / 2};
    }, pattern.source);
  }

  async #mouse(type, target, more) {
    await this.send('Input.dispatchMouseEvent', {type, ...(await this.point(target)), ...more});
  }

  async hover(target) {
    await this.#mouse('mouseMoved', target);
    await this.settle();
  }

  async click(target, clicks = 1) {
    const point = await this.point(target);
    for (let clickCount = 1; clickCount <= clicks; clickCount++) {
      await this.#mouse('mousePressed', point, {button: 'left', clickCount});
      await this.#mouse('mouseReleased', point, {button: 'left', clickCount});
    }
    await this.settle();
  }

  async drag(target, dx, dy = 0, modifier = '') {
    const {x, y} = await this.point(target);
    const held = {button: 'left', buttons: 1, modifiers: MODIFIERS[modifier]};
    await this.#mouse('mousePressed', {x, y}, {...held, clickCount: 1});
    for (const part of [0.5, 1]) await this.#mouse('mouseMoved', {x: x + dx * part, y: y + dy * part}, held);
    await this.#mouse('mouseReleased', {x: x + dx, y: y + dy}, {...held, buttons: 0, clickCount: 1});
    await this.settle();
  }

  async wheel(target, deltaX, deltaY, modifier = '') {
    await this.#mouse('mouseWheel', target, {deltaX, deltaY, modifiers: MODIFIERS[modifier]});
    await this.settle();
  }

  // Two fingers, which move from `before` to `after` pixels apart.
  async pinch(target, before, after) {
    const {x, y} = await this.point(target);
    const fingers = gap => [{id: 0, x: x - gap / 2, y}, {id: 1, x: x + gap / 2, y}];
    for (const [type, touchPoints] of [['touchStart', fingers(before)], ['touchMove', fingers(after)], ['touchEnd', []]]) {
      await this.send('Input.dispatchTouchEvent', {type, touchPoints});
      await this.settle();
    }
  }

  async press(key, modifier = '') {
    const event = {key, text: key.length === 1 ? key : '', modifiers: MODIFIERS[modifier]};
    for (const type of ['keyDown', 'keyUp']) await this.send('Input.dispatchKeyEvent', {type, ...event});
    await this.settle();
  }

  async search(text) {
    await this.click('#search', 3);
    await this.send('Input.insertText', {text});
    await this.settle();
    return this.text('#matches');
  }

  // Chooses from a menu by typing the first letter of an entry.
  async choose(selector, letter) {
    await this.run(found => document.querySelector(found).focus(), selector);
    await this.press(letter);
    await this.run(() => scroller.focus());
  }

  async screenshot(file) {
    const image = Buffer.from((await this.send('Page.captureScreenshot')).data, 'base64');
    if (file) fs.writeFileSync(file, image);
    return image;
  }

  async close() {
    this.#session = undefined;
    this.send('Browser.close');
    await this.exited;
  }
}

async function main() {
  const script = new main.constructor('page', 'assert', 'require', fs.readFileSync(0, 'utf8'));
  // The profile is left to bats: the browser's helpers may still write there after it has ended.
  const profile = fs.mkdtempSync(path.join(process.env.BATS_TEST_TMPDIR, 'chromium-'));
  const page = new Page(profile);
  const watchdog = setTimeout(() => page.browser.kill('SIGKILL'), 300_000);
  const died = page.exited.then(() => assert.fail('the browser ended before the script'));
  try {
    await Promise.race([died, page.start().then(async () => {
      await page.open(process.argv[2]);
      assert.deepEqual(page.problems, []);
      await script(page, assert, require);
      assert.deepEqual(page.problems, []);
    })]);
  } finally {
    await page.close();
    clearTimeout(watchdog);
  }
}

main();
