/**
 * All that messages know about device memory: pinned staging pools, and the regions that peers map by CUDA IPC. The
 * thread that calls must hold the rank's lock.
 */
@NullMarked
package io.p2pcomm.internal.message.staging;

import org.jspecify.annotations.NullMarked;
