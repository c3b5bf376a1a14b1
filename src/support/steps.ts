/** The objects of the steps whose action is one of `actions`. */
export function objectsOfSteps(
  steps: readonly Record<'action' | 'object', string>[],
  ...actions: readonly string[]
): string[] {
  return steps.flatMap(({ action, object }) => (actions.includes(action) ? object : []));
}
