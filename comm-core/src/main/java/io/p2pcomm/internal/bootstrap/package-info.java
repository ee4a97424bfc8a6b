/**
 * From a process that has just started to an authenticated connection with every peer. {@link
 * io.p2pcomm.internal.bootstrap.Job} is the entry: it reads {@code config}, finds the peers through {@code rendezvous},
 * and connects them with {@code mesh}.
 */
@NullMarked
package io.p2pcomm.internal.bootstrap;

import org.jspecify.annotations.NullMarked;
