/**
 * The reduction operators, and the loops that apply them to host memory.
 * The loops are shaped for the JIT compiler to vectorise; {@code scripts/VectorCheck.java} checks that it does.
 */
package io.p2pcomm.internal.reduce;
