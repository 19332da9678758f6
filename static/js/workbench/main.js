import "./buttons.js";
import "./checking.js";
import "./code.js";
import "./continuity.js";
import "./deleted.js";
import "./tables.js";
import "./view.js";
