/** Spark in barrier mode: a helper to copy into your project, and a logistic regression trained with it. */
package io.p2pcomm.examples.spark;
