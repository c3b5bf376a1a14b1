// Preloaded into the Node processes that tests start. They end within seconds, before optimised code would repay its cost.
require('node:v8').setFlagsFromString('--no-opt');
