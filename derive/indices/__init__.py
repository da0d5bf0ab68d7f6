"""Index notation for deriving: expressions become polynomials in indexed factors, and come back as short matrix forms.

Nothing here is trusted. The checker has an index notation of its own, and checks whatever this one finds.
"""
