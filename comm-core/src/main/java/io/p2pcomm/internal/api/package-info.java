/** Checks the arguments of public calls, and turns them into calls on the engine. */
package io.p2pcomm.internal.api;
