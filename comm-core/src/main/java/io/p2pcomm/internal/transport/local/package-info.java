/** The link between threads of one JVM, and from a rank to itself. */
package io.p2pcomm.internal.transport.local;
