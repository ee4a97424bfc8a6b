/** The kernels that reduce and convert: their PTX, and how they are launched. Unsupported. */
package io.p2pcomm.internal.cuda.kernel;
