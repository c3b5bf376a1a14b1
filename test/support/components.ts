/** For tests about something else, and benchmarks of many installs: the other controllers' CRDs would double the work. */
export const twoControllers = ['source-controller', 'kustomize-controller'];
