/** Data-parallel training for DJL: an adapter to copy into your project, and Fashion-MNIST trained with it. */
package io.p2pcomm.examples.djl;
