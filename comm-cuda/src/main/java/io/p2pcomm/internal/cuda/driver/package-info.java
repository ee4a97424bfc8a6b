/** The CUDA driver's calls, through JCuda, with addresses as longs and failures as exceptions. Unsupported. */
package io.p2pcomm.internal.cuda.driver;
