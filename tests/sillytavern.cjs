// Drives SillyTavern's page: the connection test, chat, swipe, edit, continue, impersonate, a new chat.
const drive = require("./sillytavern_page.cjs");

drive(async ({ page, replied, say }) => {
  const choose = async (option) => {
    await page.click("#options_button");
    await page.click(`#option_${option}`);
  };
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
});
