import{At as e,Dt as S,Et as _,F as r,In as i,Tt as a,Wt as o,_r as s,_t as c,b,bt as u,ct as f,d,g,h,k,mt as v,n,p,pr as y,x}from"./index-CeHGo6B7.js";import{n as l,t}from"./source-D22mron2.js";import{t as C}from"./Review-DY3vxr0V.js";import{n as w,t as T}from"./ReadOnly-9lTIP5jr.js";import{t as E}from"./SaveBar-Cp7RMhsN.js";var D=s(y(),1),O=i(),m={profile:{list:`/profiles`,route:`/v1/profiles`,title:`Profiles`,right:`publish`,role:`author`,blank:`apiVersion: slipway.dev/v1
kind: ClusterProfile
metadata:
  name: prod
spec:
  time_zone: Europe/Oslo
# Its Secrets may follow, each after a line of ---.
`},policy:{list:`/policies`,route:`/v1/policies`,title:`Rollout policies`,right:`policy`,role:`policy`,blank:`apiVersion: slipway.dev/v1
kind: RolloutPolicy
metadata:
  name: default
spec:
  waves:
    - {name: canary, selector: {matchLabels: {env: dev}}, soak: 10m}
    - {name: rest, batch: 25%, approval: manual}
`}};function A(){return O.jsx(M,{kind:`profile`,name:S({from:`/edit/profile`}).name})}function j(){return O.jsx(M,{kind:`policy`,name:S({from:`/edit/policy`}).name})}function M({kind:e,name:S}){let{list:_,title:i,right:o,role:s,blank:c}=m[e],[b,u,d]=[f(e,S,c),r(o),w(e,S)];return O.jsxs(p,{title:S??`New ${e}`,under:O.jsx(a,{to:_,children:i}),children:[O.jsx(T,{lock:d}),O.jsx(g,{query:b,children:_=>u&&!d?O.jsx(N,{kind:e,name:S,initial:_},S):S?O.jsx(k,{label:S,text:_}):O.jsxs(h,{children:[`Writing a `,e,` takes the role `,s,`.`]})})]})}function N({kind:S,name:r,initial:i}){let a=n(`${S} ${r??``}`,e=>S===`profile`?null:e),s=a.value??i,[f,g]=D.useState(),[h,k]=D.useState(),p=_(),y=e({queryKey:[`names`,S],queryFn:async()=>(await c(v.GET(m[S].route))).map(({metadata:e})=>e.name)}),w=new t(s).textAt([`metadata`,`name`]),T=w!==r&&y.data?.includes(w),A=e=>{k(void 0),g(e)};return O.jsxs(O.Fragment,{children:[T&&O.jsxs(x,{tone:`warn`,children:[`There is a `,S,` `,w,` already. Give this one another name.`]}),O.jsxs(d,{children:[O.jsx(l,{text:s,onChange:a.set,problems:h}),!f&&O.jsx(b,{problems:h})]}),O.jsx(E,{draft:a,children:O.jsx(o,{variant:`filled`,disabled:T,onClick:()=>void u(s).then(A),children:`Review the plan`})}),f&&O.jsx(C,{title:`Save the ${S}`,verb:`Save`,change:{files:[f]},onClose:()=>g(void 0),onProblems:k,onStarted:a.discard,onReleased:()=>void p({to:m[S].list})})]})}export{j as PolicyEditor,A as ProfileEditor};