import "./buttons.js";
import "./checking.js";
import "./code.js";
import "./continuity.js";
import "./view.js";
