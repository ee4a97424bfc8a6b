package io.p2pcomm.internal.memory;

import java.lang.annotation.ElementType;
import java.lang.annotation.Target;

/**
 * Keeps the JIT compiler from inlining a method that reaches a caller's memory. If that is a mapped file which was cut
 * short, compiled code goes on after the fault, and throws only when its method returns. That has to be before the bytes
 * are passed on. The JVM has no such hint for libraries, so the build pads the method past the size that is ever inlined.
 */
@Target(ElementType.METHOD)
@interface NotInlined {}
