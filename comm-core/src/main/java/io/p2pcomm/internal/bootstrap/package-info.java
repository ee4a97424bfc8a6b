/**
 * From a process that has just started to an authenticated connection with every peer: settings, launchers, rendezvous
 * and the handshake.
 */
package io.p2pcomm.internal.bootstrap;
