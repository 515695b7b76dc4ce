// Hears at once when the companion writes first. A hidden page doesn't listen, so the desktop is told instead.
import { useEffect, useState } from "preact/hooks";
import { online, socket } from "./api.js";
import { changed } from "./shared.js";

const AGAIN_AFTER = 5000;

/** @param {string | undefined} path The companion's. @param {(turn: Shapes["Turn"]) => void} heard */
export function useListening(path, heard) {
  const [tries, setTries] = useState(0);
  const connected = online.use();
  useEffect(() => {
    const again = () => setTries(tries + 1);
    const line = path && connected && !document.hidden ? socket(`${path}/chat`) : null;
    let timer = 0;
    if (line) {
      line.onopen = () => line.send('{"type": "listen"}');
      line.onmessage = ({ data }) => (heard(JSON.parse(data).turn), changed());
      line.onclose = () => (timer = setTimeout(again, AGAIN_AFTER));
    }
    document.addEventListener("visibilitychange", again);
    return () => {
      document.removeEventListener("visibilitychange", again);
      clearTimeout(timer);
      if (!line) return;
      line.onclose = null;
      // Closing one that is still opening is an error.
      if (line.readyState === WebSocket.CONNECTING) line.onopen = () => line.close();
      else line.close();
    };
  }, [path, connected, tries]);
}
