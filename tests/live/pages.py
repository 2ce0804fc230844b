"""Opens our pages from a file in real Chromium and Firefox."""

import base64
import os
import shutil

import pytest
from builders import PATIENCE
from programs import CACHE
from selenium import webdriver
from selenium.webdriver.support.wait import WebDriverWait

AXE = CACHE / "axe-core-4.14.1/node_modules/axe-core/axe.min.js"
GECKODRIVER = CACHE / "geckodriver/bin/geckodriver"
WIDE, TABLET, PHONE = 1280, 844, 390

in_both_browsers = pytest.mark.parametrize("browser", ["chromium", "firefox"], indirect=True)

# geckodriver turns off updates and telemetry. With no proxy and no names, what is left can reach nothing.
_NO_BACKGROUND_TRAFFIC = {
    "network.proxy.type": 0,
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "dom.push.connection.enabled": False,
}

_RUN_AXE = """
const done = arguments[0];
const describe = (rule) => rule.nodes.map((node) => `${rule.id}: ${node.html.slice(0, 200)}`);
axe.run({ resultTypes: ["violations"] }).then(
  (result) => done(result.violations.flatMap(describe)),
  (error) => done([String(error)]),
);
"""


def chromium():
    program, driver = shutil.which("chromium"), shutil.which("chromedriver")
    assert program and driver, "install Debian's chromium and chromium-driver"
    options = webdriver.ChromeOptions()
    options.binary_location = program
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    options.add_argument("--headless")
    options.add_argument("--disable-background-networking")
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")  # Chromium will not start as root with it
    return webdriver.Chrome(options, webdriver.ChromeService(driver))


def firefox():
    program = shutil.which("firefox-esr")
    assert program, "install Debian's firefox-esr"
    assert GECKODRIVER.exists(), "`make test-live` installs geckodriver"  # or Selenium would download one
    options = webdriver.FirefoxOptions()
    options.binary_location = program
    options.enable_bidi = True
    options.add_argument("-headless")
    for name, value in _NO_BACKGROUND_TRAFFIC.items():
        options.set_preference(name, value)
    return webdriver.Firefox(options, webdriver.FirefoxService(str(GECKODRIVER)))


class Browser:
    """Chromium. Only it can emulate print and dark mode, and switch script off."""

    def __init__(self, driver):
        self.driver = driver

    def reset(self):
        self.driver.get("about:blank")
        self.resize(WIDE)
        self.emulate()
        self.allow_script(True)

    def open(self, path, fragment=""):
        self.driver.get("about:blank")  # or a change of the fragment alone would not load the page again
        self.driver.get(path.resolve().as_uri() + fragment)

    def resize(self, width, height=850):
        """A window cannot be as narrow as a phone, so the width is emulated."""
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)

    def emulate(self, media="screen", scheme="light"):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": media, "features": features})

    def allow_script(self, allowed):
        self.driver.execute_cdp_cmd("Emulation.setScriptExecutionDisabled", {"value": not allowed})

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def find_all(self, selector):
        return self.driver.find_elements("css selector", selector)

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def wait_until(self, condition):
        WebDriverWait(self.driver, PATIENCE, poll_frequency=0.02).until(lambda _: condition())

    def press(self, *keys):
        webdriver.ActionChains(self.driver, duration=0).send_keys(*keys).perform()

    @property
    def focused(self):
        return self.driver.switch_to.active_element

    def scrolls_sideways(self):
        return self.run("return document.documentElement.scrollWidth > document.documentElement.clientWidth")

    def pdf(self):
        """The page as Chromium prints it, with the events of printing."""
        self.emulate(media="")
        return base64.b64decode(self.driver.execute_cdp_cmd("Page.printToPDF", {})["data"])

    def errors(self):
        """What was logged since the last call, such as an exception or a breach of the content security policy."""
        return [entry["message"] for entry in self.driver.get_log("browser")]

    def accessibility_faults(self):
        """What axe-core finds in the page as it stands, with its default rules."""
        assert AXE.exists(), "`make test-live` installs axe-core"
        if not self.run("return 'axe' in window"):
            self.run(AXE.read_text(encoding="utf-8"))
        return self.driver.execute_async_script(_RUN_AXE)


class Firefox(Browser):
    """WebDriver BiDi does here what the DevTools protocol does for Chromium."""

    def __init__(self, driver):
        super().__init__(driver)
        self._errors = []
        driver.script.add_javascript_error_handler(self._errors.append)

    def reset(self):
        self.driver.get("about:blank")
        self.resize(WIDE)

    def resize(self, width, height=850):
        viewport = {"width": width, "height": height}
        self.driver.browsing_context.set_viewport(context=self.driver.current_window_handle, viewport=viewport)

    def errors(self):
        """The exceptions since the last call."""
        errors = list(self._errors)
        self._errors.clear()
        return errors
