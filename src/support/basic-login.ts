import { unescape as percentDecode } from 'node:querystring';

/** What follows `Basic` in an Authorization header. */
export function encodeBasic(username: string, password: string): string {
  return Buffer.from(`${username}:${password}`).toString('base64');
}

/** The Authorization header for a URL's user info, if it has any. */
export function basicLoginOf({ username, password }: URL): string | undefined {
  return username || password ? `Basic ${encodeBasic(percentDecode(username), percentDecode(password))}` : undefined;
}
