/** Joins the layers below to the public types. This and all under it is unsupported, and may change in any release. */
package io.p2pcomm.internal;
