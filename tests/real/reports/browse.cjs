// Reads a report in Chromium as a person would, and prints what was seen as JSON.
//
//   node browse.cjs CHROMIUM PAGE
"use strict";

const { pathToFileURL } = require("node:url");
const { chromium } = require("playwright-core");

async function browse(page, url) {
  const problems = [];
  page.on("console", (message) => problems.push(`console: ${message.text()}`));
  page.on("pageerror", (error) => problems.push(`error: ${error.message}`));
  page.on("request", (request) => request.url() === url || problems.push(`request: ${request.url()}`));
  page.on("dialog", (dialog) => {
    problems.push(`dialog: ${dialog.message()}`);
    dialog.dismiss();
  });
  await page.goto(url);

  const shown = () =>
    page.locator(".finding:visible").evaluateAll((all) => all.map((it) => it.dataset.severity).sort());
  const toggle = (value) => page.locator(`input[value=${value}]`).press("Space");
  const seen = { problems, verdict: await page.locator("h1").textContent(), all: await shown() };

  await page.locator("input[value=warning]").click();
  seen.warnings = await shown();
  await toggle("security");
  seen.securityWarnings = await shown();
  await page.keyboard.press("n");
  seen.next = await page.evaluate(() => {
    const { top, bottom } = document.activeElement.getBoundingClientRect();
    const inView = top >= 0 && bottom <= innerHeight;
    return inView && document.activeElement.closest(".finding").dataset.kind;
  });
  await toggle("security");
  await toggle("warning");
  seen.again = await shown();

  const background = async (colorScheme) => {
    await page.emulateMedia({ colorScheme });
    return page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  };
  seen.hasDarkLook = (await background("dark")) !== (await background("light"));
  await page.setViewportSize({ width: 360, height: 740 });
  seen.fitsAPhone = await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth);
  return seen;
}

(async ([executablePath, path]) => {
  const browser = await chromium.launch({ executablePath, timeout: 300_000 });
  try {
    const page = await browser.newPage();
    page.setDefaultTimeout(300_000);
    console.log(JSON.stringify(await browse(page, pathToFileURL(path).href)));
  } finally {
    await browser.close();
  }
})(process.argv.slice(2));
