/** Connections and the link over them. No other package imports Netty. */
package io.p2pcomm.internal.transport.tcp;
