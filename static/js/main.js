import "./copy.js";
import "./dialog.js";
import "./editor.js";
import "./menus.js";
import "./preferences.js";
import "./requests.js";
import "./unsaved.js";
