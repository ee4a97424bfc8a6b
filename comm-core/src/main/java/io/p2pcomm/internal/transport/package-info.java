/** Links: ordered, bounded pipes of frames between two ranks. They know nothing of what the frames mean. */
package io.p2pcomm.internal.transport;
