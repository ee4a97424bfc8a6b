/** Buffers over device memory that the caller owns. */
package io.p2pcomm.cuda;
