import{$t as e,Dt as b,Et as f,F as C,In as i,Tt as a,Wt as o,_r as s,at as c,bt as l,ct as u,d,g,h,mt as m,n,p,pr as _,x,xt as y}from"./index-CeHGo6B7.js";import{t}from"./Bench-DouaHjiw.js";import{t as v}from"./source-D22mron2.js";import{n as S,r,t as w}from"./usePreview-Cehw5pgz.js";import{t as T}from"./values-DOVAc4kZ.js";import{t as E}from"./Review-DY3vxr0V.js";import{n as D,t as O}from"./ReadOnly-9lTIP5jr.js";import{t as k}from"./SaveBar-Cp7RMhsN.js";var A=s(_(),1),j=i(),M=`apiVersion: slipway.dev/v1
kind: Catalog
metadata:
  name: machines
spec:
  title: Machines
  use: exclusive
  fields:
    - key: ip
      type: string
      title: Address
      span: 2
      format: ipv4
      unique: true
`;function N(){let{name:e}=b({from:`/edit/catalog`}),[f,i,o]=[u(`catalog`,e,M),C(`publish`),D(`catalog`,e)];return j.jsx(p,{title:e?`Fields of ${e}`:`New catalog`,under:e?j.jsx(a,{to:`/catalogs/$name`,params:{name:e},children:e}):j.jsx(a,{to:`/catalogs`,children:`Catalogs`}),children:o?j.jsx(O,{lock:o}):i?j.jsx(g,{query:f,children:b=>j.jsx(P,{stored:e,initial:b},e)}):j.jsx(h,{children:`Writing a catalog takes the role author.`})})}function P({stored:b,initial:C}){let i=n(`catalog ${b??``}`),a=i.value??C,[s,u]=A.useState({}),[h,p]=A.useState(),[_,D]=[c().data,f()],O=S({text:a,values:T(s)},async({text:e,values:b},f)=>y(m.POST(`/v1/previews/record`,{signal:f,body:{draft:await l(e),record:{name:``,values:b}}}))),M=new v(a).textAt([`metadata`,`name`]),N=M!==b&&_?.some(({metadata:e})=>e.name===M);return j.jsxs(j.Fragment,{children:[N&&j.jsxs(x,{tone:`warn`,children:[`There is a catalog `,M,` already. Give this one another name.`]}),j.jsxs(`div`,{className:`split`,children:[j.jsx(t,{text:a,onChange:i.set,schema:`fields`,heads:[{label:`Name`,path:[`metadata`,`name`],span:1,fixed:!!b},{label:`Title`,path:[`spec`,`title`],span:2},{label:`Use`,path:[`spec`,`use`],span:1,choices:[`exclusive`,`shared`],fixed:!!b}],preview:O.data}),j.jsx(d,{title:`Preview of the record form`,children:j.jsx(g,{query:O,children:b=>b.entries?.length?j.jsx(r,{entries:b.entries,values:s,errors:w(b),onChange:({key:e},b)=>u({...s,[e]:b})}):j.jsx(e,{c:`dimmed`,children:`There are no fields to show.`})})})]}),j.jsx(k,{draft:i,children:j.jsx(o,{variant:`filled`,disabled:N,onClick:()=>void l(a).then(p),children:`Review the plan`})}),h&&j.jsx(E,{title:`Save ${M}`,verb:`Save`,change:{files:[h]},onClose:()=>p(void 0),onStarted:i.discard,onReleased:()=>void D({to:`/catalogs/$name`,params:{name:M}})})]})}export{N as CatalogEditor};