// Drives SillyTavern's page: the connection test, chat, swipe, edit, continue, impersonate, a new chat.
// Arguments: its URL, and Chromium's path.
const { chromium } = require("playwright-core");

(async () => {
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
    const choose = async (option) => {
      await page.click("#options_button");
      await page.click(`#option_${option}`);
    };
    await page.goto(url);
    await page.waitForFunction(() => {
      const context = globalThis.SillyTavern?.getContext();
      return context?.characters.length && context.onlineStatus !== "no_connection" && !document.querySelector("#loader");
    });
    await page.locator("#test_api_button").dispatchEvent("click");
    await page.waitForSelector(".toast-success");
    await page.evaluate(() => SillyTavern.getContext().selectCharacterById(0));
    await say("I keep bees.", "First swipe.");
    await page.click(".last_mes .swipe_right");
    await replied("Second swipe.");
    await say("I own a zeppelin.", "A zeppelin.");
    const mine = page.locator('.mes[is_user="true"]').last();
    await mine.locator(".mes_edit").click();
    await page.fill("#curEditTextarea", "I own a kayak.");
    await mine.locator(".mes_edit_done").click();
    await choose("regenerate");
    await replied("A kayak.");
    await choose("continue");
    await replied("A kayak. How handy.");
    await choose("impersonate");
    await page.waitForFunction(
      () => document.querySelector("#send_textarea").value === "I am a pilot." && !document.body.dataset.generating,
    );
    await page.evaluate(() => SillyTavern.getContext().executeSlashCommandsWithOptions("/newchat"));
    await say("What do I own?", "You told me.");
  } finally {
    await browser.close();
  }
})();
