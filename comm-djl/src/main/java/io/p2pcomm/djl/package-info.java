/** Data-parallel training for DJL. Begin with {@link io.p2pcomm.djl.DataParallel}. */
@NullMarked
package io.p2pcomm.djl;

import org.jspecify.annotations.NullMarked;
