/** The system calls that the JDK does not offer. */
package io.p2pcomm.internal.os;
