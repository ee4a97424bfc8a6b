/** What comm-cuda implements, and the ways to give it work without ever waiting under the rank's lock. */
@NullMarked
package io.p2pcomm.internal.device;

import org.jspecify.annotations.NullMarked;
