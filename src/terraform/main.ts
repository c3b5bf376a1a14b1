import { serve } from './plugin/serve.js';
import { createProvider } from './provider.js';

await serve(createProvider());
