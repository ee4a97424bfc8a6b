/** The accelerator that comm-core drives: device memory, streams and handles. Unsupported. */
package io.p2pcomm.internal.cuda;
