// Opens SillyTavern's page, and gives it to `steps`. The process's arguments are its URL, and Chromium's path.
const { chromium } = require("playwright-core");

module.exports = async function drive(steps) {
  const [url, executablePath] = process.argv.slice(2);
  const args = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--disable-background-networking"];
  const browser = await chromium.launch({ executablePath, args });
  try {
    const page = await browser.newPage();
    page.setDefaultTimeout(120_000);
    const replied = (text) =>
      page.waitForFunction(
        (wanted) => SillyTavern.getContext().chat.at(-1)?.mes === wanted && !document.body.dataset.generating,
        text,
      );
    const say = async (text, reply) => {
      await page.fill("#send_textarea", text);
      await page.click("#send_but");
      await replied(reply);
    };
    await page.goto(url);
    await page.waitForFunction(() => {
      const context = globalThis.SillyTavern?.getContext();
      return context?.characters.length && context.onlineStatus !== "no_connection" && !document.querySelector("#loader");
    });
    await steps({ page, replied, say });
  } finally {
    await browser.close();
  }
};
