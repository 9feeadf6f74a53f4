import { chromium } from "playwright-core";

/** Debian's Chromium. */
export const launch = () => chromium.launch({ executablePath: "/usr/bin/chromium" });
