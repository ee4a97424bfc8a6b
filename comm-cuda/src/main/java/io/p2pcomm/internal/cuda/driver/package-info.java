/** The CUDA driver's calls, mostly through JCuda, with addresses as longs and failures as exceptions. Unsupported. */
package io.p2pcomm.internal.cuda.driver;
