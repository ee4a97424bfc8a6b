/** What comm-cuda implements. */
package io.p2pcomm.internal.device;
