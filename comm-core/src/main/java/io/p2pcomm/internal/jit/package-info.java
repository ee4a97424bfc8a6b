/** Hints for the JIT compiler, on which the build acts. */
package io.p2pcomm.internal.jit;
