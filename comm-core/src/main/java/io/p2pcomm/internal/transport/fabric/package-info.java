/** Links over libfabric's tagged messages, for RDMA networks. Each works beside a TCP connection to the same peer. */
package io.p2pcomm.internal.transport.fabric;
