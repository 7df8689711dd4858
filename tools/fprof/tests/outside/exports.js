// SPDX-License-Identifier: MIT
//
// Run by check-exports, in the folder that has the profiles.

'use strict';

const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { after, test } = require('node:test');
const { setTimeout: sleep } = require('node:timers/promises');
const { chromium } = require('playwright-core');

const MODES = ['count', 'time', 'graph', 'sample'];
// The names of the recorded tasks, as every tool must show them.
const TASKS = ['f<[u8; 4]>(x)', '<b>&', '=1+1', 'two\\nlines', '\\x1b[2Jescape', 'a"b\\N'];

process.env.PROFILER_CLI_SESSION_DIR = fs.mkdtempSync(path.join(os.tmpdir(), 'pq'));
after(() => fs.rmSync(process.env.PROFILER_CLI_SESSION_DIR, { recursive: true }));

function run(program, ...args) {
  return execFileSync(program, args, { encoding: 'utf8', stdio: 'pipe', maxBuffer: 1 << 28 });
}

function fprof(mode, verb, ...args) {
  return run(process.env.FPROF, verb, '-i', `${mode}.fprof`, ...args);
}

function exported(mode, format) {
  const file = path.resolve(`${mode}.${format}`);
  fprof(mode, 'export', '--format', format, '-o', file);
  return file;
}

function hasPaths(mode) {
  return mode === 'graph' || mode === 'sample';
}

// Returns [name, self weight] pairs, from the folded stacks or else from the report.
function expected(mode) {
  if (hasPaths(mode)) {
    const lines = fprof(mode, 'export', '--format', 'folded').matchAll(/([^;\n]*) (\d+)$/gm);
    return [...lines].map(([, leaf, weight]) => [leaf, Number(weight)]);
  }
  const rows = JSON.parse(fprof(mode, 'report', '--format', 'json'));
  return rows.map((row) => [row.function, row.self_ns ?? row.hits]);
}

// Adds up namesakes, which folded stacks do not tell apart.
function sums(pairs) {
  const result = {};
  for (const [name, weight] of pairs.filter(([, weight]) => weight > 0)) {
    const bare = name.replace(/ (\[[^\]]*\]|\(inlined\))$/, '').replaceAll(';', ':');
    result[bare] = (result[bare] ?? 0) + weight;
  }
  return result;
}

function expectNames(mode, names) {
  for (const task of hasPaths(mode) ? TASKS : ['vfs_read']) {
    assert.ok(names.includes(task), `${task} is not among ${names.join(' | ')}`);
  }
}

function expectWeights(mode, pairs) {
  assert.deepEqual(sums(pairs), sums(expected(mode)));
  expectNames(mode, pairs.map(([name]) => name));
}

function checkPprof(mode) {
  const options = ['-top', '-nodefraction=0', '-nodecount=0', '-unit=ns'];
  const top = run('go', 'tool', 'pprof', ...options, exported(mode, 'pprof'));
  const rows = top.matchAll(/^ *(\d+)(?:ns)? +\S+% +\S+% +\S+ +\S+% {2}(.*)$/gm);
  expectWeights(mode, [...rows].map(([, flat, name]) => [name, Number(flat)]));
  assert.match(run('go', 'tool', 'pprof', '-tags', `${mode}.pprof`), /kernel: Total/);
}

// `load` gives its daemon only half a second to start, and leaves it starting on a busy machine.
async function firefoxFunctions(mode, session) {
  try {
    run('profiler-cli', 'load', exported(mode, 'firefox'), ...session);
  } catch (error) {
    if (!error.stderr?.includes('still starting')) throw error;
  }
  for (let triesLeft = 60; ; triesLeft--) {
    try {
      return JSON.parse(run('profiler-cli', 'thread', 'functions', '--json', ...session));
    } catch (error) {
      if (triesLeft === 0) throw error;
      await sleep(500);
    }
  }
}

async function checkFirefox(mode) {
  try {
    const thread = await firefoxFunctions(mode, ['--session', mode]);
    const scale = thread.weightType === 'tracing-ms' ? 1e6 : 1;
    const pair = (row) => [row.name, Math.round(row.selfSamples * scale)];
    expectWeights(mode, thread.functions.map(pair));
  } finally {
    run('profiler-cli', 'stop', '--all');
  }
}

function selfTimes({ shared, profiles: [profile] }) {
  const [stack, pairs] = [[], []];
  let last = 0;
  for (const { type, frame, at } of profile.events) {
    if (stack.length > 0) pairs.push([shared.frames[stack.at(-1)].name, at - last]);
    if (type === 'O') stack.push(frame);
    else stack.pop();
    last = at;
  }
  return pairs;
}

// Opens `file`, and gives `check` the page and speedscope's own export, which is the profile as it
// has understood it.
async function inSpeedscope(file, check) {
  const browser = await chromium.launch({ executablePath: process.env.CHROMIUM });
  try {
    const page = await browser.newPage({ viewport: { width: 1200, height: 800 } });
    page.setDefaultTimeout(300_000);
    const errors = [];
    page.on('pageerror', (error) => errors.push(error));
    page.on('dialog', (dialog) => errors.push(dialog.message()) && dialog.dismiss());
    // It only warns of an end that it cannot match with a beginning.
    const unmatched = /Doing nothing|still open/;
    page.on('console', (line) => unmatched.test(line.text()) && errors.push(line.text()));
    await page.goto(`file://${require.resolve('speedscope/dist/release/index.html')}`);
    await page.locator('input[type=file]').first().setInputFiles(file);
    await page.getByText('Sandwich').click();
    await page.screenshot({ path: `${file}.png` });

    const download = page.waitForEvent('download');
    await page.getByText('Export').click();
    await check(page, JSON.parse(fs.readFileSync(await (await download).path())));
    assert.deepEqual(errors, []);
  } finally {
    await browser.close();
  }
}

function checkSpeedscope(mode) {
  return inSpeedscope(exported(mode, 'speedscope'), async (page, understood) => {
    expectWeights(mode, selfTimes(understood));
    if (mode === 'graph') {
      await page.getByText('Total', { exact: true }).click();
      expectNames(mode, await page.locator('tr td:last-child').allTextContents());
    }
  });
}

// Returns each outermost call of a thread, with its duration and all that it called.
function outermostCalls({ events }, frames) {
  const calls = [];
  let depth = 0;
  for (const { type, frame, at } of events) {
    if (type === 'C') {
      depth--;
      calls.at(-1).ns = 1000 * (at - calls.at(-1).began);
    } else {
      if (depth === 0) calls.push({ began: at, events: [] });
      calls.at(-1).events.push(`${depth++} ${frames[frame].name}`);
    }
  }
  return calls;
}

function checkTimeLine() {
  const kept = JSON.parse(fprof('calls', 'calls', '--format', 'json'));
  kept.sort((a, b) => a.thread - b.thread || a.began.localeCompare(b.began));
  return inSpeedscope(exported('calls', 'chrome'), (_, { shared, profiles }) => {
    const tid = (profile) => Number(profile.name.match(/tid (\d+)\)$/)[1]);
    profiles.sort((a, b) => tid(a) - tid(b));
    expectNames('graph', profiles.map(({ name }) => name.replace(/ \(pid .*/, '')));

    const shown = profiles.flatMap((profile) => outermostCalls(profile, shared.frames));
    const listed = (call) => call.events.map((event) => `${event.depth} ${event.function}`);
    assert.deepEqual(shown.map((call) => call.events), kept.map(listed));
    for (const [index, { duration_ns: ns }] of kept.entries()) {
      assert.ok(Math.abs(shown[index].ns - ns) < 0.05 * ns, `${shown[index].ns} ns for ${ns}`);
    }
  });
}

function checkDot(mode) {
  const { objects } = JSON.parse(run('dot', '-Tjson', exported(mode, 'dot')));
  const firstLine = (vertex) => vertex._ldraw_.find((step) => step.op === 'T').text;
  expectWeights(mode, objects.map((vertex) => [firstLine(vertex), Number(vertex.self)]));
}

function checkSqlite(mode) {
  const file = exported(mode, 'sqlite');
  const query = (sql) => JSON.parse(run('sqlite3', '-json', file, sql) || '[]').map(Object.values);
  const paths = 'SELECT function, self_ns FROM call_paths';
  const functions = 'SELECT name, coalesce(self_ns, hits) FROM functions';
  expectWeights(mode, query(hasPaths(mode) ? paths : functions));
  assert.deepEqual(query('PRAGMA integrity_check'), [['ok']]);
  assert.deepEqual(query('PRAGMA foreign_key_check'), []);

  const manual = fs.readFileSync(`${__dirname}/../../../../Documentation/users/fprof-export.md`, 'utf8');
  for (const [, sql] of mode === 'graph' ? manual.matchAll(/```sql\n(.*?)```/gs) : []) {
    assert.notEqual(query(sql).length, 0, sql);
  }
}

const CHECKS = {
  'go tool pprof': checkPprof,
  'the Firefox Profiler': checkFirefox,
  speedscope: checkSpeedscope,
  Graphviz: checkDot,
  sqlite3: checkSqlite,
};
for (const [tool, check] of Object.entries(CHECKS)) {
  for (const mode of MODES) {
    test(`${tool} shows the weights and names of a ${mode} profile`, () => check(mode));
  }
}
test('speedscope shows kept calls with their order, nesting and times', checkTimeLine);
