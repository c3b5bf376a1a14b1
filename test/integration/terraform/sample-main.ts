import { serve } from '../../../src/terraform/plugin/serve.js';
import { sampleProvider } from '../../unit/terraform/plugin/sample-provider.js';

await serve(sampleProvider);
