"""The search for a proof. A fault here can lose a proof, but cannot make a wrong one."""
