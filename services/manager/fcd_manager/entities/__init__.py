"""An entity set holds each real thing of several feeds once, with an id and a golden record."""
