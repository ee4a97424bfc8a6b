/** Runs of host and device memory, and the buffers that callers see them through. */
package io.p2pcomm.internal.memory;
